-- NULL until an audit ties the verdict to the failing rows that were stored for it.
ALTER TABLE dq_verdicts ADD COLUMN cleared_rows VARCHAR[];
ALTER TABLE dq_verdicts ADD COLUMN confirmed_rows VARCHAR[];
