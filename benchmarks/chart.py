"""Draws the contenders' results as an SVG of bars, on one scale."""

from html import escape
from statistics import median

from benchmarks.race import FROM_BACKLOG, FROM_PAGES, Race

_WIDTH, _LEFT, _LONGEST_BAR, _ROW = 790, 240, 480, 26
_OURS, _OTHERS, _INK = "#1f6feb", "#afb8c1", "#1f2328"


def draw(race: Race) -> str:
    groups = {"From ERP pages to MySQL rows": FROM_PAGES, "Draining a backlog": FROM_BACKLOG}
    rates = {one.name: race.rates(one) for group in groups.values() for one in group if one.name in race.turns}
    scale = _LONGEST_BAR / max(map(max, rates.values()))
    shapes, y = [], 0
    for title, group in groups.items():
        y += _ROW + 10
        shapes.append(f'<text x="16" y="{y}" font-weight="bold">{title}, orders a second</text>')
        for name in sorted((one.name for one in group if one.name in rates), key=lambda name: -median(rates[name])):
            y += _ROW
            low, middle, high = (_LEFT + scale * pick(rates[name]) for pick in (min, median, max))
            colour = _OURS if name.startswith("wdtsync") else _OTHERS
            shapes += [
                f'<text x="{_LEFT - 10}" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{_LEFT}" y="{y - 14}" width="{middle - _LEFT:.0f}" height="18" fill="{colour}"/>',
                f'<path d="M{low:.0f} {y - 9}v8m0-4H{high:.0f}m0-4v8" stroke="{_INK}"/>',
                f'<text x="{high + 8:.0f}" y="{y}">{median(rates[name]):,.0f}</text>',
            ]
    y += _ROW + 6
    shapes.append(f'<text x="16" y="{y}" font-size="12">Bars are medians. Lines span the rounds.</text>')
    size = f'width="{_WIDTH}" height="{y + 16}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14" fill="{_INK}">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
