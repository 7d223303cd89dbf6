"""A LangGraph worker on PostgreSQL, with an engine of its own. Takes the model's URL and the database.

It takes a turn for each line of its input, and prints the answer. An empty line resumes a broken turn.
"""

import sys

from langgraph.checkpoint.postgres import PostgresSaver

from tests.support.frameworks.clerk import LIMITS, TOOLS
from tests.support.frameworks.langchain import THREAD, Driver, Memd

url, database = sys.argv[1:]
driver = Driver(url, "anthropic", None, TOOLS)
with PostgresSaver.from_conn_string(database) as driver.store:
    driver.manage(Memd(**LIMITS, hand_over=False))
    for line in sys.stdin:
        driver.store.setup()
        given = {"messages": [line.strip()]} if line.strip() else None
        print(driver.agent.invoke(given, THREAD, durability="sync")["messages"][-1].text, flush=True)
