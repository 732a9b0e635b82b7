"""Plays an editor through the official ACP client, and prints what it is sent, one JSON object a line.

Usage: editor.py SHIFTBOSS STEP... A step is `new`, `load:ID`, `say:TEXT`, `attach:PATH`, `cancel:TEXT` (a prompt that is cancelled at
its first tool call) or `answer:KIND` (for the requests for permission from then on).
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp.schema import RequestPermissionResponse, ResourceContentBlock, TextContentBlock


def report(kind, value):
    body = value.model_dump(by_alias=True, exclude_none=True, mode="json") if hasattr(value, "model_dump") else value
    print(json.dumps({"type": kind, **body}), flush=True)


class Editor:
    def __init__(self):
        self.answer = "reject_once"
        self.has_called = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        report(update.session_update, update)
        if update.session_update == "tool_call":
            self.has_called.set()

    async def request_permission(self, session_id, tool_call, options, **_):
        report("question", tool_call)
        chosen = next(option for option in options if option.kind == self.answer)
        return RequestPermissionResponse(outcome={"outcome": "selected", "optionId": chosen.option_id})


async def main(program, steps):
    editor, session, attached = Editor(), None, []
    async with acp.spawn_agent_process(editor, program, "acp", env=dict(os.environ)) as (agent, _):
        await agent.initialize(protocol_version=1)
        for kind, _, text in (step.partition(":") for step in steps):
            try:
                if kind == "new":
                    session = (await agent.new_session(cwd=os.getcwd(), mcp_servers=[])).session_id
                    report("session", {"id": session})
                elif kind == "load":
                    session = text
                    await agent.load_session(cwd=os.getcwd(), session_id=session, mcp_servers=[])
                elif kind == "answer":
                    editor.answer = text
                elif kind == "attach":
                    attached = [ResourceContentBlock(type="resource_link", name=text, uri=Path(text).resolve().as_uri())]
                else:
                    editor.has_called.clear()
                    blocks = [TextContentBlock(type="text", text=text), *attached]
                    prompt = asyncio.create_task(agent.prompt(session_id=session, prompt=blocks))
                    if kind == "cancel":
                        await editor.has_called.wait()
                        await agent.cancel(session_id=session)
                    report("end", await prompt)
            except acp.RequestError as error:
                report("error", {"message": str(error)})


asyncio.run(main(sys.argv[1], sys.argv[2:]))
