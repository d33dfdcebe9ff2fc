"""Write a report's blocks and tables as Markdown, LaTeX and CSV."""
