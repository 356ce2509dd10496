"""Build a site, and parse its pages."""

import posixpath
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text_parts = [], []
        self.feed(html)
        self.text = " ".join("".join(self.text_parts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text_parts.append(data)

    def get_attributes(self, *names):
        return [attributes[name] for _, attributes in self.elements for name in names if name in attributes]


def read_page(site, path, part=""):
    """Parse a page or, given `part`, its section with that id."""
    html = (site / path).read_text()
    return Page(html.partition(f'id="{part}"')[2].partition("</section>")[0] if part else html)


def parse_pages(site):
    return {str(file.relative_to(site)): Page(file.read_text()) for file in site.rglob("*.html")}


def find_dead_links(site):
    pages, dead_links = parse_pages(site), []
    anchors = {path: set(page.get_attributes("id")) | {""} for path, page in pages.items()}
    for path, page in pages.items():
        for link in map(urlsplit, page.get_attributes("href", "src")):
            target = (
                posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(link.path))) if link.path else path
            )
            if not link.scheme and not (
                (site / target).is_file() and unquote(link.fragment) in anchors.get(target, {""})
            ):
                dead_links.append((path, link.geturl()))
    return dead_links


def build_site(scratch):
    return scratch.record.build(verify=False).index.parent
