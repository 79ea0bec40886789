"""Draws the ratios of a run as an SVG bar chart."""

from xml.sax.saxutils import escape

LABEL_WIDTH, BAR_WIDTH, ROW, TOP, LONGEST = 270, 420, 22, 36, 5


def draw(results):
    results = [result for result in results if result.ratio]
    height, unit = TOP + ROW * len(results) + 10, BAR_WIDTH / LONGEST
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABEL_WIDTH + BAR_WIDTH + 60}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LABEL_WIDTH}" y="14" font-weight="bold">Times the fastest peer; black marks the target</text>',
    ]
    for step in range(1, LONGEST + 1):
        x = LABEL_WIDTH + step * unit
        parts.append(f'<line x1="{x}" x2="{x}" y1="{TOP}" y2="{height - 10}" stroke="#ddd"/>')
        parts.append(f'<text x="{x}" y="{TOP - 4}" text-anchor="middle" fill="#666">{step}x</text>')
    for row, result in enumerate(results):
        y, width = TOP + row * ROW, min(result.ratio, LONGEST) * unit
        colour = "#2a7ab0" if result.ratio >= (result.target or 0) else "#d9822b"
        parts.append(f'<text x="{LABEL_WIDTH - 8}" y="{y + 15}" text-anchor="end">{escape(result.name)}</text>')
        parts.append(f'<rect x="{LABEL_WIDTH}" y="{y + 3}" width="{width:.0f}" height="16" fill="{colour}"/>')
        parts.append(f'<text x="{LABEL_WIDTH + width + 6:.0f}" y="{y + 15}">{result.ratio:.1f}x</text>')
        if result.target and result.target <= LONGEST:
            parts.append(f'<rect x="{LABEL_WIDTH + result.target * unit:.0f}" y="{y + 1}" width="2" height="20"/>')
    return "\n".join([*parts, "</svg>\n"])
