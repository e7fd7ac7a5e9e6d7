env: preview
