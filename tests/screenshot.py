"""Draws docs/top.png from `uncorectl top` in tmux, on a simulated machine.

Needs tmux, python3-pil, python3-pyte and fonts-dejavu-core.
Usage: screenshot.py FILE [MACHINE [COLUMNSxROWS [SECONDS]]]
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("UNCORED_BUILD", Path(__file__).resolve().parents[1] / "build"))
FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSansMono{}.ttf"
WIDTH, HEIGHT, MARGIN = 9, 18, 10
BACKGROUND = "#15171e"
COLOURS = {
    "default": "#dfe3ec",
    "black": "#737b8f",
    "red": "#f2707a",
    "green": "#8fce7e",
    "brown": "#eec26e",
    "blue": "#76a5f5",
    "magenta": "#cf8fe8",
    "cyan": "#5cc7d4",
}
EIGHTHS = "▁▂▃▄▅▆▇█"


def capture(machine: str, columns: int, rows: int, seconds: float) -> str:
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        tmux = ["tmux", "-u", "-f", os.devnull, "-S", f"{directory}/tmux"]
        with subprocess.Popen(
            [f"{BUILD}/uncored", "--runtime-dir", f"{directory}/run", "--simulate", machine]
        ) as daemon:
            try:
                time.sleep(seconds)
                subprocess.run(
                    [
                        *tmux,
                        "new-session",
                        "-d",
                        "-x",
                        str(columns),
                        "-y",
                        str(rows),
                        "env",
                        "LC_ALL=C.UTF-8",
                        f"{BUILD}/uncorectl",
                        "--socket",
                        f"{directory}/run/io.uncored",
                        "top",
                    ],
                    check=True,
                )
                time.sleep(seconds)
                return subprocess.check_output([*tmux, "capture-pane", "-peN"], encoding="utf-8")
            finally:
                subprocess.run([*tmux, "kill-server"])
                daemon.terminate()


def draw(text: str, columns: int, rows: int) -> Any:
    pyte, images, pens, fonts = map(
        importlib.import_module, ["pyte", "PIL.Image", "PIL.ImageDraw", "PIL.ImageFont"]
    )
    screen = pyte.Screen(columns, rows)
    # pyte has no faint text, so that travels as italics.
    for faint, italic in ("[2m", "[3m"), ("[0;2m", "[0;3m"):
        text = text.replace("\033" + faint, "\033" + italic)
    pyte.Stream(screen).feed(text.rstrip("\n").replace("\n", "\r\n"))

    faces = [fonts.truetype(FONT.format(weight), 15) for weight in ("", "-Bold")]
    image = images.new("RGB", (columns * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN), BACKGROUND)
    pen = pens.Draw(image)
    for row in range(rows):
        for column in range(columns):
            cell, x, y = screen.buffer[row][column], MARGIN + column * WIDTH, MARGIN + row * HEIGHT
            colour = COLOURS["black" if cell.italics else cell.fg]
            eighths = 8 if cell.reverse else EIGHTHS.find(cell.data) + 1
            if eighths:
                pen.rectangle([x, y + HEIGHT - HEIGHT * eighths // 8, x + WIDTH - 1, y + HEIGHT - 1], colour)
            if cell.data not in EIGHTHS:
                pen.text((x, y), cell.data, BACKGROUND if cell.reverse else colour, faces[cell.bold])
    return image.quantize(64, method=images.FASTOCTREE, dither=0)


def main(path: str, machine: str = "genoa", size: str = "120x38", seconds: str = "50") -> None:
    columns, rows = map(int, size.split("x"))
    draw(capture(machine, columns, rows, float(seconds)), columns, rows).save(path, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
