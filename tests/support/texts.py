"""Text that some reader or other would act on."""

MARKUP = (
    "</script><script>alert(1)</script><img src=x onerror=alert(2)><!-- <b>bold</b> &amp; "
    "{{ 7 * 7 }} {% raw %} {0} {answer} %{x} $& [bold red]rich[/] \x1b[31m\x1b]0;title\x07"
)
FORMULA = '=HYPERLINK("x")'
MODEL = '<a href="x">m</a>[red]%{y}'
