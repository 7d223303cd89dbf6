from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from memd.client.frameworks.langchain import Memd, MemdState
from tests.support.frameworks import langchain

__all__ = ["Driver", "Memd"]


class Driver(langchain.Driver):
    def manage(self, memd):
        tools = [*self.tools, *memd.tools]
        graph = StateGraph(MemdState)
        graph.add_node("model", memd.node(self.model.bind_tools(tools)))
        graph.add_node("tools", ToolNode(tools))
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", tools_condition)
        graph.add_edge("tools", "model")
        self.agent = graph.compile(checkpointer=self.store)
