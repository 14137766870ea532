role: Chief engineer
reports_to: ceo
tools:
  write_file: ask
  remember_context: allow
  retrieve_context: allow
