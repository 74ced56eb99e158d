"""`when`: joins the judge's verdict, the plan and the forecast into one row for each cluster and queue."""
