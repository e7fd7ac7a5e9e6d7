name: preview

on: pull_request

permissions:
  contents: read

jobs:
  preview:
    runs-on: ubuntu-latest
    env:
      INSTANCE: pr-${{ github.event.number }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - name: Install deck
        run: go install github.com/getdeck/deck/cmd/deck@latest
      - name: Build and get
        run: deck get --instance "$INSTANCE" --ttl 2h --wait
      - name: Test
        run: deck test --instance "$INSTANCE"
      - name: Report
        if: failure()
        run: deck report --instance "$INSTANCE"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: deck-report
          path: deck-report.tgz
      - name: Remove
        if: always()
        run: deck remove --cluster --instance "$INSTANCE"
