"""The pages of `sim2real report`.

For one run, the way in is `run_report.write_run_report`. For many, `campaign_trial.read_trial` reduces each
log to a trial, `campaign.campaign` groups and bins the trials, and `campaign_page` shows the result.
"""
