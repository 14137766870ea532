"""Office tasks that are unrelated to the recall data's conversations. A model wrote and labelled them."""

UNRELATED = (
    "Renew the wildcard certificate before it expires.",
    "Find out why the nightly export job times out.",
    "Draft a data processing agreement for the Norwegian reseller.",
    "Reconcile last quarter's card statements with the ledger.",
    "Add pagination to the orders endpoint.",
    "Prepare the agenda for Monday's board meeting.",
    "Estimate what a second warehouse in Leeds would cost.",
    "Translate the cookie banner into Polish and Czech.",
    "Chase the three suppliers whose invoices are overdue.",
    "Write a limerick about a submarine.",
    "What is the boiling point of ethanol?",
    "Which firewall rules still allow traffic from the old office?",
    "Audit who has admin rights in the billing system, and remove anyone who has left.",
    "Set up an alert for when disk usage passes 80 percent.",
    "Check the forklift inspection records and book any that are due.",
    "Answer the auditor's question about depreciation of laptops.",
    "Upgrade the build servers to the new compiler. Try it on one machine first, compare the build times, keep a way "
    "to roll back, and tell the engineers what changed.",
    "Choose a courier for pallets to Ireland. Get three quotes, compare customs handling, insurance and delivery "
    "times, and put your recommendation in a one-page memo.",
    "Our search page is slow for large accounts. Profile the queries, find the missing indexes, propose a fix that "
    "needs no downtime, and describe how we will know that it worked.",
    "Rewrite the refund terms in plain language. Keep the fourteen-day period, explain what happens with annual "
    "subscriptions, and have the lawyer check the result before it is published.",
)
