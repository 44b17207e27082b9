"""Raises, lowers or removes a session's budget, and explains each refusal."""

from donewatch.api.client import Client, path_of
from donewatch.api.faults import BadRequest
from donewatch.errors import Refused
from donewatch.events.wire import Json, budget_cents, cost_cents
from donewatch.text import dollars

_CREATE_ONLY = (
    "the session has no budget, and one can only be set when a session is created; "
    "`donewatch wait --max-cost USD` can guard it instead"
)


async def change_budget(client: Client, session_id: str, cents: int | None) -> str:
    """None removes the budget, for good."""
    session = await client.session(session_id)
    if session["status"] == "terminated" or session.get("archived_at"):
        raise Refused("the session has ended, so its budget cannot be changed")
    if not session.get("budget"):
        raise Refused(_CREATE_ONLY if cents else "the session has no budget to remove")
    budget = cents and {"type": "limit", "max_list_cost": {"amount": str(cents), "currency": "USD"}}
    try:
        await client.post(path_of("sessions", session_id), {"budget": budget}, is_repeatable=True)
    except BadRequest as refusal:
        # After a lost reply, it is our own repeat that is refused.
        before, session = budget_cents(session), await client.session(session_id)
        if not before != budget_cents(session) == cents:
            raise Refused(f"{_explained(refusal, session, cents)}; {refusal}") from None
    change = f"The budget is now ${dollars(cents)}" if cents else "The budget is removed, for good"
    return f"{change}. Work that was paused at the budget resumes by itself."


def _explained(refusal: BadRequest, session: Json, cents: int | None) -> str:
    said, cost = f"{refusal.code} {refusal}", cost_cents(session)
    if "model_not_budgetable" in said or (cost is None and cents):
        return "the session used a model with no list price, so only removing the budget (`none`) helps"
    if "budget_create_only" in said:
        return _CREATE_ONLY
    if cost is not None and cents and ("budget_not_raised" in said or cents <= cost):
        return f"a budget must be above the ${dollars(cost)} already spent: at least ${dollars(cost + 1)}"
    return "the budget was not changed"
