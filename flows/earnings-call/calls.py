"""An archive of earnings calls: the text files of transcripts/, each with its title on the first line."""

import re
from pathlib import Path

ARCHIVE = Path(__file__).parent / "transcripts"


def search_calls(query: str) -> list[dict[str, str]]:
    titles = {name: read_call(name).partition("\n")[0] for name in _files()}
    wanted = set(_words(query))
    return [{"id": name, "title": title} for name, title in titles.items() if wanted <= set(_words(title))]


def read_call(name: str) -> str:
    # A model chose the name, so it is looked up and never made into a path.
    if (file := _files().get(name)) is None:
        raise ValueError(f"the archive has no call {name!r}")
    return file.read_text(encoding="utf-8-sig")


def check_quotes(quotes: list[str], transcript: str) -> dict[str, object]:
    """A judge's verdict. Case, spacing and punctuation may differ; the words may not."""
    spoken = " ".join(["", *_words(transcript), ""])
    invented = [quote for quote in quotes if not _words(quote) or " ".join(["", *_words(quote), ""]) not in spoken]
    reason = f"The call does not hold these quotes: {invented}" if invented else "Every quote is in the call."
    return {"reason": reason, "pass": not invented}


def _files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(ARCHIVE.glob("*.txt"))}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
