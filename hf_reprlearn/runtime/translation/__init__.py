"""Translation without torch: what the pipeline shares with an export for CTranslate2, and that export."""
