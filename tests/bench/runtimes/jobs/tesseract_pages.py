"""tesseract_pages.py PREFIX FOLDER: two tesseracts at once, each on a long list of pages."""

import subprocess
import sys
import time
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

prefix, folder = map(Path, sys.argv[1:3])
page = Image.new("L", (1800, 1200), 255)
text = "The quick brown fox jumps over the lazy dog, and then sleeps for an hour\n" * 22
ImageDraw.Draw(page).text((20, 20), text, font=ImageFont.load_default(44))
page.save(folder / "page.png")
(folder / "pages").write_text(f"{folder}/page.png\n" * 400)
data = prefix / "share/tessdata"
command = [prefix / "bin/tesseract", folder / "pages", "-", "--tessdata-dir", data]
readers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
time.sleep(2)
print("working", flush=True)
for reader in readers:
    reader.wait()
