"""When a trigger is due. Nothing here touches the disk, and every moment returned is in UTC."""

from datetime import UTC, datetime, timedelta, tzinfo

from cronsim import CronSim

from quorum.settings.triggers import Trigger

DAY = timedelta(days=1)


def upcoming(trigger: Trigger, zone: tzinfo, start: datetime, after: datetime) -> datetime | None:
    """The first time later than `after`. `every` counts from `start`."""
    after = after.astimezone(UTC)  # two times in one zone compare by the wall clock, which repeats an hour
    if trigger.cron:
        times = (moment.astimezone(UTC) for moment in CronSim(trigger.cron, after.astimezone(zone)))
        # From inside the repeated hour, cronsim may offer a time from its first pass.
        return next((moment for moment in times if moment > after), None)
    if trigger.every:
        return _next_step(trigger.every, zone, start, after)
    if trigger.at:
        at = trigger.at if trigger.at.tzinfo else trigger.at.replace(tzinfo=zone)
        moment = at.astimezone(UTC)
        return moment if moment > after else None
    return None


def due(trigger: Trigger, zone: tzinfo, start: datetime, after: datetime, now: datetime) -> datetime | None:
    """The trigger's latest time after `after` and up to `now`. One run then stands for all earlier missed times."""
    latest = upcoming(trigger, zone, start, after)
    if latest is None or latest > now:
        return None
    # A binary search, so that a year of missed minutes costs no more than a night's.
    bound = now.astimezone(UTC)
    while (following := upcoming(trigger, zone, start, latest)) and following <= now:
        middle = following + (bound - following) / 2
        beyond = upcoming(trigger, zone, start, middle)
        if beyond and beyond <= now:
            latest = beyond
        else:
            latest = following
            bound = middle
    return latest


def _next_step(span: timedelta, zone: tzinfo, start: datetime, after: datetime) -> datetime:
    # Whole days keep their time of day when the clocks change; shorter spans are elapsed time.
    first = start.astimezone(UTC if span % DAY else zone)
    steps = max((after - start.astimezone(UTC)) // span - 1, 1)
    while (moment := (first + steps * span).astimezone(UTC)) <= after:
        steps += 1
    return moment
