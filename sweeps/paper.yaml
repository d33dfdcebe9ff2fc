# yaml-language-server: $schema=sweep.schema.json
# Tables 1 to 10 of the LanDA paper: 22 scenarios, 28 scenario-backbone pairs and the ablation.
# See docs/paper.md, and start with --dry-run.
name: paper
include: [paper_mini_domainnet, paper_office_home, paper_ablation]
