"""The rules. Each is a function of a `Decision` and its arguments, run by the supervisor.

| module | decides |
| --- | --- |
| `tools`, `inbox`, `creation` | what a thread may do |
| `operator` | what the operator may do |
| `progress` | what follows from a thread actor's reports |
| `turns` | which agents start, stop, get a turn or are steered |
| `mail`, `lookup` | what these share: accepting, holding and failing mail; finding threads |
"""
