"""A page in headless Chromium, without a network. Tests skip where it or Node.js is absent."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, environment, need_tool, run


class Page:
    """Calls the methods of Playwright's Page: page("click", "text=Reset").

    A call fails if the page has thrown, logged an error or asked the network for anything."""

    def __init__(self, process, modules):
        self.process, self.modules = process, modules

    def __call__(self, method, *arguments):
        print(json.dumps([method, *arguments]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        assert answer["complaints"] == []
        return answer.get("result")

    def open(self, path, fragment=""):
        self("goto", "about:blank")
        self("goto", Path(path).resolve().as_uri() + fragment)

    def each(self, selector, expression="it.textContent"):
        """The expression's value for each visible element that the CSS selector finds."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self(
            "evaluate", f"{found}.filter(it => it.checkVisibility()).map(it => {expression})"
        )


@pytest.fixture(scope="module")
def page(module_folder):
    need_tool("chromium", "npm")
    modules = Path(run(ROOT / "scripts" / "node-tools", timeout=500).stdout.strip())
    command = ["node", ROOT / "tests" / "web" / "browser.js", shutil.which("chromium")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    settings = environment({"NODE_PATH": modules, "TMPDIR": module_folder})
    with subprocess.Popen(command, env=settings, cwd=module_folder, **pipes) as process:
        yield Page(process, modules)
