"""Spend by day, agent and purpose."""

from datetime import datetime, timedelta

from quorum.web.dashboard.page import Facts, PageRequest, Pages

pages = Pages("cost")
DAYS = 30


@pages.page("/cost", "cost.html")
def cost(request: PageRequest) -> Facts:
    report = request.org.cost()
    today = datetime.fromisoformat(request.org.overview.time()["now"]).date()
    spent = {row["id"]: row for row in report["by_day"]}
    days = (str(today - timedelta(days=back)) for back in reversed(range(DAYS)))
    rows = [spent.get(day, {"id": day, "usd": 0, "calls": 0}) for day in days]
    daily = next((cap["limit_usd"] for cap in report["caps"] if cap["id"] == f"day:{today}"), None)
    return {"cost": report, "days": rows, "daily": daily}
