"""The rules that turn evidence into verdicts, risk and the status of quotes. Nothing here reads a file."""
