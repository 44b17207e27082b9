"""Which changes to a session the service accepts, and which it refuses."""

import re

from donewatch.simulator.ledger import Ledger
from donewatch.simulator.service.refusal import Refusal
from donewatch.simulator.wire import Json

FIELDS: dict[str, type] = {"budget": dict, "title": str, "metadata": dict, "agent": dict}
MOST_PAIRS, LONGEST_KEY, LONGEST_VALUE = 16, 64, 512


def check_update(body: object, session: Json, ledger: Ledger) -> Json:
    """The fields of the session object that the request changes, with their new values."""
    if not isinstance(body, dict) or body.keys() - FIELDS.keys():
        raise Refusal(f"only {', '.join(FIELDS)} can be updated")
    given = {key: value for key, value in body.items() if value is not None or key == "budget"}
    for key, value in given.items():
        if value is not None and not isinstance(value, FIELDS[key]):
            raise Refusal(f"{key}: of the wrong type")
    if given.get("budget") is not None:
        _check_budget(given["budget"], ledger)
    if "metadata" in given:
        given["metadata"] = _patched(session["metadata"], given["metadata"])
    if "agent" in given:
        for key, value in given["agent"].items():
            if key not in ("tools", "mcp_servers") or not isinstance(value, list):
                raise Refusal(f"agent.{key}: only the lists tools and mcp_servers can be updated")
        given["agent"] = session["agent"] | given["agent"]
    return {key: value for key, value in given.items() if value != session[key]}


def _patched(metadata: Json, patch: Json) -> Json:
    merged = {key: value for key, value in (metadata | patch).items() if value is not None}
    if len(merged) > MOST_PAIRS:
        raise Refusal(f"metadata: at most {MOST_PAIRS} pairs")
    for key, value in merged.items():
        if len(key) > LONGEST_KEY or not isinstance(value, str) or len(value) > LONGEST_VALUE:
            raise Refusal(f"metadata: a key has at most {LONGEST_KEY} characters, a value {LONGEST_VALUE}")
    return merged


def _check_budget(budget: Json, ledger: Ledger) -> None:
    match budget:
        case {"type": "limit", "max_list_cost": {"amount": str(amount), "currency": "USD"}} if re.fullmatch(
            r"[1-9][0-9]{0,17}", amount
        ):
            cents = int(amount)
        case _:
            raise Refusal("budget.max_list_cost must be a whole number of US cents above zero, as a string")
    if ledger.budget is None:
        raise Refusal("a budget can be set only when the session is created", code="budget_create_only")
    if ledger.cents is None:
        raise Refusal("the session has used a model with no list price", code="model_not_budgetable")
    if cents <= ledger.cents:
        raise Refusal("the budget must be above the cost so far", code="budget_not_raised")
