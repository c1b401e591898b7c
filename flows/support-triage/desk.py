"""The shop's systems, as files in this folder. Put your own order database and mail server here."""

import json
import uuid
from email.message import EmailMessage
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def orders_of(address: str) -> list[dict[str, Any]]:
    orders = json.loads((HERE / "orders.json").read_text(encoding="utf-8"))
    return [order for order in orders if order["customer"].casefold() == address.strip().casefold()]


def send(to: str, subject: str, body: str) -> str:
    message = EmailMessage()
    message["To"] = to
    message["Subject"] = "Re: " + " ".join(subject.split())
    message.set_content(body)
    return "replied: " + _store("eml", bytes(message))


def escalate(ticket: dict[str, Any], summary: str) -> str:
    return "escalated: " + _store("json", json.dumps({"summary": summary, "ticket": ticket}, indent=2).encode())


def _store(extension: str, content: bytes) -> str:
    name = f"out/{uuid.uuid4().hex}.{extension}"
    (HERE / "out").mkdir(exist_ok=True)
    (HERE / name).write_bytes(content)
    return name
