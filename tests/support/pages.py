"""What a report says and holds, read from its file."""

import gzip
import html
import json
import re
from base64 import b64decode

import judgebench

_CUT = """(cases) => cases.map((one) => [
    Boolean(one.querySelector(".answer :is(table, math)")),
    [...one.querySelectorAll("div.text")].some((text) => {
        const edge = text.getBoundingClientRect().right + 1;
        const parts = [...text.querySelectorAll("table, math *, pre")];
        return parts.some((part) => part.getBoundingClientRect().right > edge)
            || text.scrollWidth > text.clientWidth + 1;
    }),
])"""


def page_of(*sources, **options):
    return judgebench.report(list(sources), "page.html", quiet=True, **options).read_text()


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def cards_in(page):
    return [
        text_of(card) for card in re.findall('<section class="stack">.*?</section>', page, re.S)
    ]


def questions_in(page):
    packed = re.search('id="data">(.*?)<', page)[1]
    return [json.loads(line) for line in gzip.decompress(b64decode(packed)).splitlines()][1:]


def cut_on_paper(page):
    """For each case of a report: whether it has a table or a formula, and whether A4 cuts it."""
    screen = page.viewport_size
    while True:
        page.locator(".case > summary").evaluate_all("(all) => all.forEach((one) => one.click())")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.set_viewport_size({"width": 680, "height": 900})  # within its margins
        page.emulate_media(media="print")
        yield from map(tuple, page.locator(".case").evaluate_all(_CUT))
        page.emulate_media(media="screen")
        page.set_viewport_size(screen)
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        if page.is_disabled("#next"):
            return
        page.locator("#next").dispatch_event("click")
