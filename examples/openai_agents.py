"""An OpenAI Agents SDK agent with memory: `pip install openai-agents`, then give it a task.

It uses OPENAI_API_KEY. For Ollama or vLLM, also set OPENAI_BASE_URL and MODEL.
"""

import os
import sys

from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled

from wellworn import Memory
from wellworn.integrations.tools import function_tools

set_tracing_disabled(True)
set_default_openai_api("chat_completions")

with Memory(scope="assistant") as memory:
    agent = Agent(
        name="assistant",
        instructions="Call recall before a task, and record when it is done.",
        model=os.environ.get("MODEL"),
        tools=[function_tool(tool) for tool in function_tools(memory, agent="assistant")],
    )
    print(Runner.run_sync(agent, " ".join(sys.argv[1:]) or "Plan my week").final_output)
