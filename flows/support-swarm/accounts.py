"""The provider's systems, as files in this folder. Put your own billing system and help centre here."""

import json
import re
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def invoices_of(account: str) -> list[dict[str, Any]]:
    return [invoice for invoice in _invoices() if invoice["account"] == account]


def refund(invoice: str, reason: str) -> str:
    found = next((each for each in _invoices() if each["id"] == invoice), None)
    if found is None:
        raise ValueError(f"there is no invoice {invoice}")
    (HERE / "out").mkdir(exist_ok=True)
    try:
        with (HERE / "out" / f"refund-{found['id']}.json").open("x", encoding="utf-8") as file:
            json.dump({**found, "reason": reason}, file, indent=2)
    except FileExistsError:
        raise ValueError(f"{invoice} has been refunded before") from None
    return f"Refunded {found['amount']} for {invoice}."


def search_help(query: str) -> list[str]:
    articles = (HERE / "help.md").read_text(encoding="utf-8").split("## ")[1:]
    scores = {article.strip(): len(_words(query) & _words(article)) for article in articles}
    return sorted((article for article in scores if scores[article]), key=lambda article: -scores[article])[:2]


def _invoices() -> list[dict[str, Any]]:
    return list(json.loads((HERE / "invoices.json").read_text(encoding="utf-8")))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.casefold()))
