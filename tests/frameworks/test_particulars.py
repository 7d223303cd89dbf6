"""What is particular to one framework: several agents in a run, the caller's own hooks, and bad settings."""

import pytest

from memd.client import MemdError
from tests.support.checks import RULE, assert_sound
from tests.support.frameworks.clerk import CODE, plans_in, results_in
from tests.support.loopback import Call

SEARCH = Call("memd_search", {"query": "harbour code"})


def test_openai_agents_still_calls_the_callers_filter_and_hooks(start, clerk):
    agent = start("openai_agents", "responses")
    from agents import RunConfig, RunHooks

    heard = []

    class Hooks(RunHooks):
        async def on_tool_start(self, context, agent, tool):
            heard.append(tool.name)

        async def on_llm_end(self, context, agent, response):
            heard.append("response")

    def be_brief(data):
        data.model_data.instructions = "Be brief."
        return data.model_data

    agent.driver.manage(
        agent.adapter(), hooks=Hooks(), run_config=RunConfig(call_model_input_filter=be_brief)
    )
    clerk.call(SEARCH)
    agent.say(RULE)
    assert heard == ["response", "memd_search", "response"]
    assert {request.body["instructions"] for request in clerk.turns} == {"Be brief."}


def test_openai_agents_keeps_the_fold_across_an_agent_used_as_a_tool_and_a_handoff(start, clerk):
    agent = start("openai_agents", "responses")
    first = agent.driver.agent
    helper, manager = first.clone(name="helper"), first.clone(name="manager")
    first.tools, first.handoffs = [*first.tools, helper.as_tool("ask_helper", "Asks.")], [manager]
    agent.driver.manage(agent.adapter())
    clerk.work(10)
    agent.say(RULE)
    folded = plans_in(clerk.turns[-1])

    clerk.call(Call("ask_helper", {"input": "What is the tide?"}))
    agent.say("Ask the helper.")
    assert [item.text for item in clerk.turns[-2].items[1:]] == ["What is the tide?"]
    clerk.call(Call("transfer_to_manager", {}))
    clerk.call(SEARCH)
    agent.say("I want the manager.")
    assert "ask_helper" not in clerk.turns[-1].tools
    assert folded and plans_in(clerk.turns[-1]) == folded and CODE in results_in(clerk.turns[-1])[-1]


def test_a_langchain_agent_inside_a_tool_is_a_conversation_of_its_own(start, clerk):
    agent = start("langchain")
    from langchain.agents import create_agent
    from langchain_core.tools import tool

    memd = agent.adapter()
    helper = create_agent(agent.driver.model, middleware=[memd])

    @tool
    def ask_helper():
        """Asks."""
        return helper.invoke({"messages": ["What is the tide?"]})["messages"][-1].text

    agent.driver.tools.append(ask_helper)
    agent.driver.manage(memd)
    clerk.work(10)
    clerk.call(Call("ask_helper", {}))
    agent.say(RULE)
    before, nested, after = clerk.turns[-3:]
    assert nested.text == "What is the tide?"
    assert plans_in(before) and after.items[: len(before.items)] == before.items


def test_a_damaged_state_is_logged_and_the_agent_goes_on(start, clerk, caplog):
    agent = start("langchain")
    agent.driver.manage(agent.adapter())
    clerk.work(10)
    agent.say(RULE)
    agent.driver.agent.update_state(agent.module.THREAD, {"memd": "{"})
    agent.driver.manage(agent.adapter())
    assert agent.say("Go on.") == "Done."
    assert "without its saved state" in caplog.text and plans_in(clerk.turns[-1])
    assert_sound(clerk.turns[-1])


def test_openai_agents_refuses_a_history_on_the_server(start):
    agent = start("openai_agents", "responses")
    with pytest.raises(MemdError, match="server"):
        agent.adapter().attach(agent.driver.agent, "ticket-42", previous_response_id="resp_1")


def test_strands_must_not_trim_as_well(start):
    agent = start("strands")
    with pytest.raises(MemdError, match="context_manager=False"):
        agent.driver.manage(agent.adapter(), conversation_manager=None)


@pytest.mark.parametrize("options", [{"provider": print}, {"prune": {"tags": True}}])
def test_options_that_no_adapter_can_honour_are_refused(start, options):
    with pytest.raises(MemdError, match="neither"):
        start("langchain").adapter(**options)
