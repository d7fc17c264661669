"""What a report says and holds, read from its file."""

import gzip
import html
import json
import re
from base64 import b64decode

import judgebench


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
