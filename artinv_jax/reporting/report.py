"""Tables and pictures as files, and together as one self-contained HTML page."""

import base64
import dataclasses
import html
from collections.abc import Sequence

from artinv_jax.core.errors import InputError, collecting
from artinv_jax.core.results import Picture, Table, encode_rows
from artinv_jax.runtime.output_record import PAGE
from artinv_jax.runtime.outputs import OutputFolder

_MAX_ROWS = 200  # of a table on the page; its CSV has them all
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 60rem;
  margin: 0 auto; padding: 2rem 1.25rem 4rem }
h1 { font-size: 1.7rem; margin: 0 0 .4rem } h3 { font-size: 1rem; margin: 1.8rem 0 .4rem }
h2 { font-size: 1.25rem; margin: 2.6rem 0 0; padding-bottom: .25rem;
  border-bottom: 2px solid #0072b2 }
h1, h3, p, li { overflow-wrap: anywhere }
nav a { margin-right: 1.2rem; color: #0072b2 } .lead { font-size: 1.05rem; white-space: pre-line }
.note { color: #56616d; font-size: .87rem; margin: .4rem 0 }
.scroll { overflow: auto; max-height: 30rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; text-align: right; white-space: nowrap } .text { text-align: left }
th { position: sticky; top: 0; background: #e6eef4 } tr:nth-child(even) td { background: #f6f8fa }
img { max-width: 100% }
@media print { nav { display: none } .scroll { max-height: none } section { break-inside: avoid } }
"""


@dataclasses.dataclass(frozen=True)
class Chapter:
    title: str
    parts: Sequence[Table | Picture]

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]


def write(
    out: OutputFolder,
    title: str,
    lead: str,
    chapters: Sequence[Chapter],
    failures: list[InputError],
    model: str = "",
) -> None:
    """The page, a CSV of each table and a PNG of each picture; an earlier report's parts go."""
    contents = {}
    for part in (part for chapter in chapters for part in chapter.parts):
        if isinstance(part, Table):
            contents[f"{part.name}.csv"] = encode_rows([part.header, *part.rows])
        else:
            contents[f"{part.name}.png"] = part.png
    contents[PAGE] = page(title, lead, chapters, failures)
    for name, content in contents.items():
        with collecting(failures):
            out.write(name, content, "report", model=model)
    out.remove_earlier("report")


def page(
    title: str, lead: str, chapters: Sequence[Chapter], failures: Sequence[InputError]
) -> bytes:
    if failures:
        rows = [(str(error.source), error.cause) for error in failures]
        left_out = Table("failures", "Inputs that could not be used", ("file", "cause"), rows)
        chapters = [*chapters, Chapter("Left out", [left_out])]
    chapters = [chapter for chapter in chapters if chapter.parts]
    links = (f'<a href="#c{n}">{html.escape(c.title)}</a> ' for n, c in enumerate(chapters))
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{html.escape(title)}</title><style>{_STYLE}</style></head><body>",
        f'<h1>{html.escape(title)}</h1><p class="lead">{html.escape(lead)}</p>',
        f"<nav>{''.join(links)}</nav>",
    ]
    for number, chapter in enumerate(chapters):
        lines.append(f'<h2 id="c{number}">{html.escape(chapter.title)}</h2>')
        for part in chapter.parts:
            body = _table(part) if isinstance(part, Table) else _picture(part)
            lines.append(f"<section><h3>{html.escape(part.title)}</h3>{body}</section>")
    return "\n".join([*lines, "</body></html>\n"]).encode("utf-8", "replace")


def _picture(picture: Picture) -> str:
    data = base64.b64encode(picture.png).decode()
    return f'<img alt="{html.escape(picture.title)}" src="data:image/png;base64,{data}">'


def _table(table: Table) -> str:
    classes = [
        ' class="text"' if table.is_text(column) else "" for column in range(len(table.header))
    ]

    def row(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(classes, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{c}>{html.escape(cell)}</{tag}>' for c, cell in pairs)}</tr>"

    body = "".join(
        row("td", [table.cell_text(c) for c in cells]) for cells in table.rows[:_MAX_ROWS]
    )
    note = table.note
    if len(table.rows) > _MAX_ROWS:
        note += (
            f" These are the first {_MAX_ROWS} of the {len(table.rows):,} rows of {table.name}.csv."
        )
    return (
        f'<div class="scroll"><table><thead>{row("th", table.header)}</thead><tbody>{body}</tbody>'
        f'</table></div><p class="note">{html.escape(note)}</p>'
    )
