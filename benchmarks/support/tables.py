def print_table(title, header, rows):
    """Prints Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
