"""Turns the demo's events into the two files that a payments team would have: payments.csv and chargebacks.csv.

Run `streamdrift demo` first, in the same folder. The tutorial and the recipes practise on these files.
"""

import polars as pl

events = pl.read_parquet("streamdrift-demo/events.parquet")

payments = events.drop("label", "label_ts").rename(
    {"id": "payment_id", "ts": "authorised_at", "score": "risk", "flagged": "blocked"}
)
payments.write_csv("payments.csv")

# A blocked payment takes no money, so nobody disputes it.
disputed = events.filter(pl.col("label") == 1, ~pl.col("flagged"))
chargebacks = disputed.select(transaction_id="id", reported_at=pl.col("label_ts").dt.date())
chargebacks.write_csv("chargebacks.csv")

print(f"Wrote {len(payments):,} rows to payments.csv and {len(chargebacks):,} to chargebacks.csv.")
