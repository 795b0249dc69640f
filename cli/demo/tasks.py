"""What the demo's architect is asked for, and what it asks of each developer."""

TASK = "Add paging to the orders API, with tests. Split the work between two developers."

TASKS = {
    "API developer": "Add `limit` and `cursor` to GET /orders in orders.py. Report back when done.",
    "Test developer": "Cover the paging of GET /orders in test_orders.py. Report back when done.",
}
