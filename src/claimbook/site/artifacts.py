"""Render a check's table or figure inside an entry."""

from markupsafe import Markup

from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries.snapshot import Row
from claimbook.manuscripts.formats import convert_to_unicode, format_table
from claimbook.site import urls
from claimbook.site.context import RenderContext
from claimbook.site.images import publish_image

MAX_TABLE_ROWS = 1000


def render_artifact(context: RenderContext, quote: Row) -> Markup:
    """Render `quote`, a row of `quotes` of kind `table` or `figure`. Without current evidence, only its caption."""
    image, table = None, None
    if quote["run"]:
        data = check_queries.get_finding_data(context.db, quote["run"], quote["regime"], quote["name"], quote["kind"])
        quote["evidence_url"] += f"#{urls.get_finding_anchor(quote['regime'], quote['name'])}"
        if quote["kind"] == "figure":
            image = publish_image(context, data)
        else:
            formatted = format_table(data, quote["tolerance"], context.site.settings.decimal_separator)
            rows = [
                [convert_to_unicode(cell.text) if cell.is_number else cell.text for cell in row]
                for row in formatted.rows[:MAX_TABLE_ROWS]
            ]
            table = {
                "columns": formatted.columns,
                "rows": rows,
                "numeric": formatted.numeric_columns,
                "row_count": len(formatted.rows),
            }
    return context.site.templates.call_macro("artifact", quote, image, table)
