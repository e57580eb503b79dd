"""Running a page of the manual as a reader would, in an empty folder.

The blocks marked `sh` and `python` run in order, and those marked `text` do not. A block marked `output` quotes what
the block before it prints, and in it a line of three dots stands for any lines. A command that is meant to fail ends
in a comment such as `# exits 2`.

`python -m tests.manual PAGE...` rewrites the quotations that no longer match.
"""

import contextlib
import difflib
import gzip
import io
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from beam_pipeline.main import main
from tests.helpers import PROJECT, SAMPLE

_FENCED = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")
# Times and speeds differ from run to run.
_TIMES = re.compile(r"\b\d[\d,.]* ?(s|seconds?|rows/s|rows a second)\b|\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z]*")


@dataclass(frozen=True)
class Quotation:
    span: tuple[int, int]  # where it stands in the page
    quoted: str
    printed: str

    def matches(self) -> bool:
        lines = _comparable(self.quoted).splitlines()
        pattern = "".join(r"(?:.*\n)*?" if line == "..." else re.escape(line) + "\n" for line in lines)
        return re.fullmatch(pattern, _comparable(self.printed)) is not None

    def renewed(self) -> str:
        """Return what was printed, with gaps where the old quotation had them."""
        old, new, lines = self.quoted.splitlines(), self.printed.strip("\n").splitlines(), []
        for _, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
            was, now = old[old_start:old_end], new[start:end]
            if "..." in was and len(now) >= len(was):
                before, after = was.index("..."), was[::-1].index("...")
                now = [*now[:before], "...", *now[len(now) - after :]]
            lines += now
        return "\n".join(lines) + "\n"


def _comparable(text: str) -> str:
    lines = (" ".join(line.split()) for line in _TIMES.sub("TIME", text).splitlines())
    return "".join(line + "\n" for line in lines if line)


def code_blocks(page: Path) -> list[str]:
    return [code for language, code in _FENCED.findall(page.read_text()) if language in ("sh", "python")]


def prose(page: Path) -> str:
    return _FENCED.sub("", page.read_text())


def run_page(page: Path, folder: Path) -> list[Quotation]:
    """Run the page's blocks, and return each of its quotations beside what was really printed."""
    _prepare(folder)
    quotations, printed, variables = [], "", {"__name__": "__main__"}
    with contextlib.chdir(folder):
        if page.name != "README.md" and any("output/sample" in code for code in code_blocks(page)):
            _run_commands("./run_local.sh")  # The reader has followed the README.
        for block in _FENCED.finditer(page.read_text()):
            language, code = block.groups()
            if language == "sh":
                printed = _run_commands(code)
            elif language == "python":
                with contextlib.redirect_stdout(io.StringIO()) as stream:
                    exec(code, variables)
                printed = stream.getvalue()
            elif language == "output":
                quotations.append(Quotation(block.span(2), code, printed.replace(f"{folder}/", "")))
    return quotations


def _prepare(folder: Path) -> None:
    """Give the folder what a checkout has, and the files in raw/ that stand for a reader's own corpus."""
    for name in ("beam_pipeline", "examples"):
        (folder / name).symlink_to(PROJECT / name)
    (folder / "raw").mkdir()
    for language in ("en", "cs"):
        (folder / f"raw/a.{language}.gz").write_bytes(gzip.compress((SAMPLE / f"train.{language}").read_bytes()))


def _run_commands(code: str) -> str:
    stream = io.StringIO()
    for line in code.replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        if not words or words == ["./run_local.sh", "test"]:
            continue
        if words[0] == "./run_local.sh":
            with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
                status = main(["--runner=DirectRunner", *words[1:]])
        else:
            command = line.replace(".venv/bin/python", shlex.quote(sys.executable))
            result = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
            stream.write(result.stdout + (result.stderr if result.returncode else ""))
            status = result.returncode
        expected = re.search(r"# exits (\d)$", line)
        assert status == (int(expected[1]) if expected else 0), f"{line}\n{stream.getvalue()}"
    return stream.getvalue()


def renew(page: Path) -> None:
    text = page.read_text()
    with tempfile.TemporaryDirectory() as folder:
        stale = [quotation for quotation in run_page(page, Path(folder)) if not quotation.matches()]
    for quotation in reversed(stale):
        start, end = quotation.span
        text = text[:start] + quotation.renewed() + text[end:]
    page.write_text(text)
    print(f"{page.name}: renewed {len(stale)} quotations", flush=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        renew(Path(argument).resolve())
