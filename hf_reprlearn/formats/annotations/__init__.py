"""The exports of annotation tools: Label Studio's JSON, doccano's JSON lines, and texts with character spans."""
