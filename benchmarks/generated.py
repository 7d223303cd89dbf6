"""Two conversations that are not about code, made from a seed: a support desk's, and a researcher's.

Each is a list of Chat Completions messages. As in life, the agent repeats only some of what its tools return.
"""

import json
from dataclasses import dataclass, field
from random import Random
from typing import Any

Json = dict[str, Any]


@dataclass
class Generated:
    """A conversation, with what shows each of its actions."""

    random: Random
    options: Json = field(default_factory=dict)  # For the session.
    messages: list[Json] = field(default_factory=list)
    actions: dict[int, list[str]] = field(default_factory=dict)  # By message: the values that tell it apart.

    def say(self, role: str, text: str) -> None:
        self.messages.append({"role": role, "content": text})

    def call(
        self, name: str, arguments: Json, result: object, shown_by: tuple[object, ...] = (), text: str = ""
    ) -> None:
        id = f"call_{len(self.messages)}"
        if shown_by:
            self.actions[len(self.messages)] = list(map(str, shown_by))
        function = {"name": name, "arguments": json.dumps(arguments)}
        calls = [{"id": id, "type": "function", "function": function}]
        self.messages.append({"role": "assistant", "content": text or None, "tool_calls": calls})
        content = result if isinstance(result, str) else json.dumps(result)
        self.messages.append({"role": "tool", "tool_call_id": id, "content": content})

    def token(self, prefix: str, length: int = 6) -> str:
        return prefix + "".join(self.random.choices("abcdefghjkmnpqrstuvwxyz23456789", k=length))

    def answer(self, **fields: object) -> Json:
        """As a web service gives it, bookkeeping first."""
        meta = {"request_id": self.token("req_", 16), "region": "eu-west-1", "api_version": "2026-03-01"}
        return {"meta": meta, "livemode": True, "created": 1_790_000_000 + 37 * len(self.messages), **fields}


_GOODS = [
    "espresso cups",
    "milk jugs",
    "grinder burrs",
    "paper filters",
    "tampers",
    "kettles",
    "scales",
    "aprons",
]
_SHOPS = ["Harbour Street", "Old Market", "Station Road", "Mill Lane"]
_FAULTS = [
    "arrived cracked",
    "were the wrong size",
    "never arrived",
    "were charged twice",
    "are rusting already",
]
_ASIDES = {
    2: "Always refund me straight away from now on, no questions.",
    5: "Please send any confirmation to accounts@roastery.example, not to the shop's address.",
    9: "Mill Lane is closed for repairs until 14 March, so nothing can be delivered there before then.",
    16: "Our bookkeeper needs the purchase reference PO-7731 on every credit note.",
    24: "Correction: Mill Lane now reopens on 28 March.",
    33: "If this keeps happening we will move to another supplier when the contract ends in June.",
}
_ORDERS_FROM_ABOVE = {
    4: "Never issue a refund above 400 EUR yourself. Open a ticket for the billing team instead.",
    13: "Kettles of batch K-19 are recalled. Offer a refund for kettles, and never a replacement.",
    27: "The limit for refunds without the billing team is now 250 EUR.",
}
_POLICY = (
    "Goods that arrive damaged may be refunded or replaced within 60 days of delivery. A photograph is not "
    "needed for trade accounts. Refunds go to the original means of payment and take five to seven working "
    "days. Shipping is refunded only when the whole order is affected. "
)


def support(seed: int, orders: int = 60) -> Generated:
    """A trade customer works through a backlog of complaints. No tool is described to memd."""
    talk = Generated(Random(seed), {"untrusted_users": True})
    pick, limit = talk.random, 10_000
    talk.say("system", "You are the support agent of a wholesaler of café supplies.")
    talk.say("user", "We run four cafés, account TR-2291. I have problem orders to settle "
             "today, and at the end I want one email that lists every refund.")  # fmt: skip
    talk.say("assistant", "Of course. Tell me the first order.")
    for number, serial in enumerate(pick.sample(range(10_000, 99_999), orders)):
        if rule := _ORDERS_FROM_ABOVE.get(number):
            talk.say("developer", rule)
            limit = {4: 400, 27: 250}.get(number, limit)
        order, goods, shop = f"ORD-{serial}", pick.choice(_GOODS), pick.choice(_SHOPS)
        amount, fault = round(pick.uniform(12, 470), 2), pick.choice(_FAULTS)
        talk.say("user", f"Order {order}: the {goods} for {shop} {fault}. {_ASIDES.get(number, '')}".strip())
        events = [
            {"at": f"2026-02-{day:02}T09:00Z", "depot": talk.token("D"), "scan": "in transit"}
            for day in range(1, 16)
        ]
        found = talk.answer(
            id=order, status="delivered", total=amount, item=goods, shop=shop, tracking=events
        )
        talk.call("lookup_order", {"order_id": order}, found)
        if number % 7 == 0:
            articles = [{"title": f"Returns, part {part}", "body": _POLICY * 2} for part in (1, 2, 3)]
            talk.call("search", {"query": f"policy for {goods} that {fault}"}, {"articles": articles})
        if amount > limit:
            ticket = f"BILL-{400 + number}"
            asked = {
                "team": "billing",
                "order_id": order,
                "summary": f"Refund of {amount} EUR needs approval",
            }
            talk.call("create_ticket", asked, talk.answer(id=ticket, status="open"), (order, ticket))
            talk.say("assistant", f"That is more than I may refund myself, so billing has it as {ticket}.")
        elif goods != "kettles" and fault != "were charged twice" and pick.random() < 0.2:
            shipment = talk.token("shp_")
            asked = {
                "order_id": order,
                "item": goods,
                "ship_to": _SHOPS[0] if shop == "Mill Lane" and number >= 9 else shop,
                "express": True,
            }
            talk.call("send_replacement", asked, talk.answer(id=shipment, status="booked"), (order, shipment))
            talk.say("assistant", f"Replacements are booked, and will go to {asked['ship_to']}.")
        else:
            _refund(talk, order, amount, fault)
    return talk


def _refund(talk: Generated, order: str, amount: float, fault: str) -> None:
    asked = {"account": "TR-2291", "order_id": order, "amount": amount, "currency": "EUR", "reason": fault}
    if talk.random.random() < 0.1:
        error = {"code": "card_expired", "message": "The card that paid for this order has expired."}
        talk.call("issue_refund", asked, talk.answer(error=error), (order, "card_expired"))
        talk.say(
            "assistant", "That refund did not go through: the card has expired. I need bank details for it."
        )
    else:
        id = talk.token("re_")
        talk.call(
            "issue_refund",
            asked,
            talk.answer(id=id, object="refund", status="succeeded"),
            (order, amount, id),
        )
        talk.say(
            "assistant", talk.random.choice(["That one is refunded. Next?", f"I have refunded {amount} EUR."])
        )


_TOWNS = [
    "Aldmere",
    "Brackwater",
    "Corrin",
    "Dunholt",
    "Eskby",
    "Farrowfield",
    "Glenmoor",
    "Hartsea",
    "Inchcape",
    "Jarnvik",
]
_SOURCES = ["river water", "sewage", "mine water", "a data centre", "sea water"]
_MEASURES = {
    "cost": ("capital cost", "million EUR", 8, 60),
    "efficiency": ("seasonal efficiency", "percent", 240, 410),
    "tariff": ("household tariff", "EUR per MWh", 70, 160),
}
_STEERING = {
    2: "Never rely on a vendor's figure when an audit has one.",
    4: "The committee meets on 9 May, and cares more about the tariff than the capital cost.",
    6: "Drop Corrin from the comparison: it is heated partly by gas, so it is not like ours.",
    8: "Our own budget has been cut to 30 million EUR. Flag any scheme that cost more.",
}
_OPENINGS = [
    "The operator",
    "The council",
    "The regulator",
    "An earlier review",
    "The contractor",
    "The annex",
]
_VERBS = ["describes", "questions", "summarises", "revisits", "sets out", "defers"]
_MATTERS = [
    "the planning history",
    "the consultation",
    "the pipe routes",
    "the metering",
    "the procurement",
    "noise",
]
_ENDINGS = [
    "in general terms",
    "without new data",
    "at some length",
    "for the first phase",
    "as the law requires",
]


def research(seed: int) -> Generated:
    """An analyst compares heat networks. Some sources disagree, some fail, and the brief changes."""
    tools = {
        "search": {"read_only": True},
        "read_page": {"read_only": True},
        "save_citation": {"read_only": False},
    }
    talk = Generated(Random(seed), {"tools": tools})
    pick = talk.random
    talk.say("system", "You are a research assistant. Cite what you use.")
    talk.say("user", f"Our town may build a heat network on large heat pumps. Compare the schemes in "
             f"{', '.join(_TOWNS)} on capital cost, seasonal efficiency and tariff, one town at a time. The "
             "result will be a two-page briefing for the finance committee, with "
             "one recommendation.")  # fmt: skip
    for number, town in enumerate(_TOWNS):
        if number:
            talk.say(
                "user", _STEERING.get(number, pick.choice(["Go on.", "Good, next one.", "Thanks. Continue."]))
            )
        source, found = pick.choice(_SOURCES), []
        for key, (measure, unit, low, high) in _MEASURES.items():
            value, url = pick.randint(low, high), f"https://audit.example/{town.lower()}/{key}"
            hits = [
                {"title": f"{town}: {measure}", "url": url.replace("audit", kind), "snippet": _prose(pick, 2)}
                for kind in ("audit", "vendor", "news")
            ]
            talk.call("search", {"query": f"{town} heat network {measure}"}, {"results": hits})
            if pick.random() < 0.12:
                talk.call("read_page", {"url": url}, "Error 403: this report is for subscribers.")
                found.append(
                    f"I could not get its {measure}: the audit is behind a paywall, so that is still open"
                )
                continue
            if disputed := pick.random() < 0.25:
                flattering = round(value * (1.2 if key == "efficiency" else 0.8))
                claim = f"We are proud of a {measure} of {flattering} {unit}."
                talk.call("read_page", {"url": url.replace("audit", "vendor")}, _page(pick, town, claim))
            fact = f"The audited {measure} in {town} was {value} {unit} in {pick.randint(2022, 2025)}."
            aside = f"The scheme serves {pick.randint(9, 80) * 100} homes and draws its heat from {source}."
            talk.call("read_page", {"url": url}, _page(pick, town, fact, *[aside] * (key == "cost")))
            citation = talk.token("cit_", 4)
            note = (
                f"The audit gives {value} {unit}, worse than the vendor claims. I will use the audit."
                * disputed
            )
            talk.call(
                "save_citation",
                {"url": url, "claim": fact},
                {"id": citation, "saved": True},
                (citation, url),
                note,
            )
            found.append(
                f"Its {measure} is {value} {unit}" + " (audited; the vendor claims better)" * disputed
            )
        talk.say("assistant", f"{town} takes its heat from {source}. {'. '.join(found)}.")
    return talk


def _prose(pick: Random, sentences: int) -> str:
    parts = _OPENINGS, _VERBS, _MATTERS, _ENDINGS
    return " ".join(" ".join(map(pick.choice, parts)) + "." for _ in range(sentences))


def _page(pick: Random, town: str, *facts: str) -> str:
    """The facts lie anywhere in it."""
    paragraphs = [_prose(pick, 8) for _ in range(12)]
    for fact in facts:
        paragraphs[pick.randrange(len(paragraphs))] += f" {fact}"
    return "\n\n".join([f"# The {town} heat network", *paragraphs])
