"""What a run or an analysis gives: results, their tables and gates, and the run folder."""
