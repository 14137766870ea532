# What the operator granted. Delete an entry to take it back.
secrets: [TILL_KEY]
