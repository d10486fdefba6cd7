"""Records a run as SigMF, and recalls its settings for a replay."""
