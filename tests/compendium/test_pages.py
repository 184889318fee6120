"""The pages in a real browser, at the width of a phone."""

import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from toy import ROOT, toy_project, write_notebook

from ppfm.compendium.runner import reproduce

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), ""
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")

# Opens each page in a frame, and writes down what the browser made of it.
INSPECTOR = """<!DOCTYPE html><body><script>
(async () => {
  const seen = {}, anchors = {};
  const anchorsOf = async path => anchors[path] ??= new Set(
    [...(await (await fetch(path)).text()).matchAll(/ id="([^"]+)"/g)].map(id => decodeURI(id[1])));
  for (const name of PAGES) {
    const frame = Object.assign(document.createElement("iframe"), {src: name, width: 390});
    await new Promise(loaded => { frame.onload = loaded; document.body.append(frame); });
    const view = frame.contentWindow, page = view.document;
    const all = selector => [...page.querySelectorAll(selector)];
    const faults = {
      requests: view.performance.getEntriesByType("resource").map(each => each.name),
      scripts: view.ran || page.scripts.length,
      unfolded: all(".input_area").filter(code => code.checkVisibility()).length,
      wide: page.documentElement.scrollWidth > page.documentElement.clientWidth,
      figures: all("img").filter(image => image.alt.length < 10 || !image.naturalWidth).length,
      clipped: all("img").filter(image => image.getBoundingClientRect().right > 390).length,
      lostLabels: all("table.dataframe").filter(table => {
        table.closest(".output_subarea").scrollLeft = 1000;
        return table.querySelector("tbody tr > *")?.getBoundingClientRect().left < 0;
      }).length,
      links: [],
      anchors: [],
    };
    for (const link of all("a[href]").filter(link => link.origin == location.origin)) {
      if (!(await fetch(link.href, {method: "HEAD"})).ok) faults.links.push(link.pathname);
      else if (link.hash && !(await anchorsOf(link.pathname)).has(decodeURI(link.hash.slice(1))))
        faults.anchors.push(link.href);
    }
    const navigation = all("nav a").map(link => link.getAttribute("href"));
    seen[name] = {faults, navigation, text: page.body.innerText};
    frame.remove();
  }
  document.body.textContent = JSON.stringify(seen);
})();
</script>"""


class Unguarded(SimpleHTTPRequestHandler):
    """Serves pages without their content security policy, which would hide their faults."""

    def do_GET(self):
        if not self.path.endswith(".html"):
            return super().do_GET()
        page = self.server.pages[self.path[1:]]
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(page.replace("Content-Security-Policy", "none").encode())

    def log_message(self, *_):
        pass


def browse(folder, profile):
    pages = {page.name: page.read_text("utf-8") for page in sorted(folder.glob("*.html"))}
    handler = partial(Unguarded, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.pages = pages | {"all.html": INSPECTOR.replace("PAGES", json.dumps(list(pages)))}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--virtual-time-budget=60000",
            "--dump-dom",
        ]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags += ["--no-sandbox"]
        address = f"http://127.0.0.1:{server.server_port}/all.html"
        command = [BROWSER, *flags, f"--user-data-dir={profile}", address]
        try:
            dom = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout
        finally:
            server.shutdown()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom.decode(), re.S)[1]))


def faults(seen):
    return {
        (page, kind): fault
        for page, found in seen.items()
        for kind, fault in found["faults"].items()
        if fault
    }


def test_a_run_in_parts_is_one_publication_in_which_markup_stays_text(tmp_path):
    project, out = toy_project(tmp_path), tmp_path / "out"
    write_notebook(project / "notebooks/02_later.ipynb", "print('<script>window.ran=1</script>')")
    (project / "experiments/quick/02_later.yaml").write_text("seed: 0")
    for notebook in ("1", "2"):
        reproduce([notebook], data=project / "data", out=out, root=project)
    (out / "faulty.html").write_text(
        '<script>window.ran = true</script><img src="gone.png"><a href="gone.csv">gone</a>'
        '<p class="input_area" style="width: 900px">code</p><a href="faulty.html#gone">gone</a>'
        '<img width="900" height="9" alt="wider than a phone" src="data:,">'
        '<div class="output_subarea" style="overflow: auto"><table class="dataframe">'
        '<tr><th>label<td><p style="width: 900px"></table></div>'
    )
    seen = browse(out, tmp_path / "browser")

    assert all(seen.pop("faulty.html")["faults"].values())  # so each check can fail
    assert faults(seen) == {}
    for name, page in seen.items():
        assert "<script>window.ran" in page["text"]
        assert set(page["navigation"]) >= seen.keys() - {name}


@pytest.mark.parametrize("profile", ["quick", "paper"])
def test_the_published_pages(profile, tmp_path):
    seen = browse(ROOT / "reports" / profile, tmp_path)
    assert "index.html" in seen
    assert faults(seen) == {}
