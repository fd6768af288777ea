"""The text that headless Chromium shows of HTML pages, with no script run and nothing fetched."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import unquote

WIDTHS = (375, 1280)
_FLAGS = [
    *"--headless --disable-gpu --disable-quic --no-first-run --disable-sync --no-proxy-server "
    "--disable-background-networking --disable-component-update --dump-dom".split(),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# Each page is written into a sandboxed frame, which inherits this policy.
_HARNESS = """<!doctype html><meta charset=utf-8>
<meta http-equiv=Content-Security-Policy
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<body><script>
function isLegible(element, style) {
  const own = style(element);
  let box = element;
  while (style(box).display == "contents") box = box.parentElement;
  if (!box.checkVisibility({opacityProperty: true})) return false;
  if (own.visibility != "visible" || parseFloat(own.fontSize) < 2) return false;
  if (own.textShadow != "none") return true;
  const isClear = colour => /^rgba.*, 0\\)$/.test(colour), ink = own.webkitTextFillColor;
  for (let each = element; each; each = each.parentElement) {
    const {backgroundImage, backgroundColor} = style(each);
    if (backgroundImage != "none") return true;
    if (!isClear(backgroundColor)) return !isClear(ink) && ink != backgroundColor;
  }
  return !isClear(ink) && ink != "rgb(255, 255, 255)";
}

function isInView(rectangle, element, style) {
  let top = Math.max(rectangle.top, 0), left = Math.max(rectangle.left, 0);
  let {right, bottom} = rectangle;
  for (let each = element; each && each.tagName != "BODY"; each = each.parentElement) {
    if (style(each).overflowY != "hidden" || style(each).display == "inline") continue;
    const clip = each.getBoundingClientRect();
    top = Math.max(top, clip.top), bottom = Math.min(bottom, clip.bottom);
    left = Math.max(left, clip.left), right = Math.min(right, clip.right);
  }
  return right - left > 0.5 && bottom - top > 1;
}

function shownText(source, width) {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-same-origin";
  frame.style = `width:${width}px;height:800px;border:0`;
  const page = document.body.appendChild(frame).contentDocument;
  page.write(source);
  page.close();
  const style = element => frame.contentWindow.getComputedStyle(element);
  const walker = page.createTreeWalker(page, NodeFilter.SHOW_TEXT), range = page.createRange();
  let text = "", last;
  for (let node; node = walker.nextNode();) {
    if (!node.data.trim()) {
      text += " ";
      continue;
    }
    range.selectNode(node);
    const lines = [...range.getClientRects()], parent = node.parentElement;
    if (!lines.some(line => isInView(line, parent, style)) || !isLegible(parent, style)) continue;
    const touches = last && Math.abs(lines[0].left - last.right) < 1 && lines[0].top < last.bottom;
    text += (touches ? "" : " ") + node.data;
    last = lines.at(-1);
  }
  frame.remove();
  return text;
}

const [pages, widths] = INPUT;
const texts = pages.map(page => widths.map(width => shownText(page, width)));
document.documentElement.innerHTML = `<pre>${encodeURIComponent(JSON.stringify(texts))}</pre>`;
</script>"""


def render_visible_texts(pages: list[str]) -> list[list[str]]:
    """For each page, its text at each of WIDTHS."""
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        harness = Path(directory, "harness.html")
        pages_as_script = json.dumps([pages, WIDTHS]).replace("<", "\\u003c")
        harness.write_text(_HARNESS.replace("INPUT", pages_as_script))
        command = ["chromium", *_FLAGS, *as_root, f"--user-data-dir={directory}", harness.as_uri()]
        process = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600)
    return json.loads(unquote(re.findall(r"<pre>(%5B.*)</pre>", process.stdout)[0]))
