"""The static report: who leads on what, with the tables, figures and sounds behind it. `page.write_report` makes it."""
