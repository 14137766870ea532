"""Made-up working text for a small software company, from a seeded generator."""

from random import Random

SUBJECTS = (
    "seat pricing,trial conversion,invoice reminders,database backups,checkout latency,onboarding emails,"
    "support backlog,churn interviews,warehouse integration,password resets,mobile crashes,tax exports,"
    "reseller contracts,hosting costs,accessibility audit,refund policy,newsletter growth,payroll import,"
    "incident paging,translation coverage,data retention,partner referrals,fraud screening,release cadence"
).split(",")
_SEGMENTS = "retail wholesale enterprise nonprofit overseas seasonal franchise startup".split()
_CAUSES = (
    "a confusing settings screen,an expired vendor discount,slow approvals in finance,a missing retry on timeouts,"
    "duplicate records from the migration,thin weekend staffing,outdated help articles,a competitor's promotion"
).split(",")
_STEPS = (
    "pilot the change with a small cohort,renegotiate terms before renewal,automate the manual checks,"
    "roll back and measure again,interview the largest accounts,publish a clearer guide,freeze further spending"
).split(",")


def finding(random: Random, subject: str) -> str:
    """A made-up finding on the subject, of about 30 words."""
    return (
        f"On {subject}, the figure for {random.choice(_SEGMENTS)} customers {random.choice(('rose', 'fell'))} by "
        f"{random.randint(2, 40)}% across {random.randint(100, 9000)} accounts, mostly because of "
        f"{random.choice(_CAUSES)}. We should {random.choice(_STEPS)}."
    )


def prose(random: Random, words: int) -> str:
    said: list[str] = []
    while len(said) < words:
        said += finding(random, random.choice(SUBJECTS)).split()
    return " ".join(said[:words])
