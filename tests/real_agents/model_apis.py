"""The four model APIs, as far as the agents use them: what a request says, and how to answer it.

An answer is text, one tool call, or an `Unfinished`. Each reports 1,000 tokens in and 100 out.
"""

import json
import secrets
from typing import NamedTuple


class Call(NamedTuple):
    name: str
    arguments: dict | str  # Codex's `exec` takes a script.
    namespace: str | None = None


class Unfinished(NamedTuple):
    """An answer that the service broke off."""

    # "refused" or "too_long". For Gemini also "malformed", "cut" for no stated reason, or "unread"
    # where the request itself is blocked.
    why: str
    text: str = ""


TOKENS_IN, TOKENS_OUT = 1000, 100
TOKENS = TOKENS_IN + TOKENS_OUT


def ending(answer, **names):
    """An API's own word for how an answer ends."""
    if isinstance(answer, Unfinished):
        return names[answer.why]
    return names["call" if isinstance(answer, Call) else "text"]


def words(answer):
    return answer.text if isinstance(answer, Unfinished) else answer


def unique(prefix):
    return f"{prefix}_{secrets.token_hex(8)}"


def plain(content):
    """The text in a string, or in a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(it.get("text") or it.get("encrypted_content", "") for it in content or [])


class Anthropic:
    path = "/messages"

    def heard(self, body):
        for message in body["messages"]:
            if message["role"] != "assistant":
                content = message["content"]
                for block in [{"text": content}] if isinstance(content, str) else content:
                    yield plain(block.get("text") or block.get("content"))

    def tools(self, body):
        if "format" not in body.get("output_config", {}):
            yield from ((tool["name"], None) for tool in body.get("tools", []))

    def whole(self, answer, body):
        if isinstance(answer, Call):
            block = {"type": "tool_use", "id": unique("toolu"), "name": answer.name}
            block["input"] = answer.arguments
        else:
            block = {"type": "text", "text": words(answer)}
        return {
            "type": "message",
            "id": unique("msg"),
            "role": "assistant",
            "model": body["model"],
            "content": [block],
            "stop_reason": ending(
                answer, call="tool_use", text="end_turn", refused="refusal", too_long="max_tokens"
            ),
            "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
        }

    def stream(self, answer, body):
        message = self.whole(answer, body)
        (block,) = message["content"]
        if isinstance(answer, Call):
            opening = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
        else:
            opening, delta = block | {"text": ""}, {"type": "text_delta", "text": words(answer)}
        end = {"stop_reason": message["stop_reason"]}
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        yield {"type": "content_block_start", "index": 0, "content_block": opening}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": end, "usage": message["usage"]}
        yield {"type": "message_stop"}


class OpenAiResponses:
    path = "/responses"

    def heard(self, body):
        for item in body["input"]:
            if item.get("role") in ("user", "developer") or item.get("type") == "agent_message":
                yield plain(item.get("content"))
            elif "output" in item:
                yield plain(item["output"])

    def tools(self, body):
        if "format" in body.get("text", {}):
            return
        # Tools that a search has found come as part of the input.
        for holder in (body, *body["input"]):
            for tool in holder.get("tools", []):
                if tool["type"] == "namespace":
                    yield from ((inner["name"], tool["name"]) for inner in tool["tools"])
                else:
                    yield tool.get("name", tool["type"]), None

    def stream(self, answer, body):
        response = {"id": unique("resp")}
        yield {"type": "response.created", "response": response}
        if isinstance(answer, Call):
            item = {"call_id": unique("call"), "name": answer.name, "namespace": answer.namespace}
            if answer.name == "tool_search":
                item |= {"type": "tool_search_call", "execution": "client"}
                item["arguments"] = answer.arguments
            elif isinstance(answer.arguments, str):
                item |= {"type": "custom_tool_call", "input": answer.arguments}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(answer.arguments)}
        else:
            item = {"type": "message", "id": unique("msg"), "role": "assistant", "content": []}
            yield {"type": "response.output_item.added", "item": item}
            yield {"type": "response.output_text.delta", "delta": words(answer)}
            item = item | {"content": [{"type": "output_text", "text": words(answer)}]}
        yield {"type": "response.output_item.done", "item": item}
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS}
        response = response | {"usage": usage}
        if isinstance(answer, Unfinished):
            reason = ending(answer, refused="content_filter", too_long="max_output_tokens")
            response["incomplete_details"] = {"reason": reason}
            yield {"type": "response.incomplete", "response": response}
        else:
            yield {"type": "response.completed", "response": response}


class OpenAiChat:
    path = "/chat/completions"

    def heard(self, body):
        return (plain(m["content"]) for m in body["messages"] if m["role"] in ("user", "tool"))

    def tools(self, body):
        return ((tool["function"]["name"], None) for tool in body.get("tools", []))

    def stream(self, answer, body):
        if isinstance(answer, Call):
            function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
            call = {"type": "function", "index": 0, "id": unique("call"), "function": function}
            delta = {"tool_calls": [call]}
        else:
            delta = {"content": words(answer)}
        reason = ending(
            answer, call="tool_calls", text="stop", refused="content_filter", too_long="length"
        )
        yield {
            "id": unique("chat"),
            "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
            "usage": {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT},
        }


class Gemini:
    path = "enerateContent"  # With or without `streamG`.
    unfinished = {  # noqa: RUF012
        "refused": "SAFETY",
        "too_long": "MAX_TOKENS",
        "malformed": "MALFORMED_FUNCTION_CALL",
        "cut": None,
    }

    def heard(self, body):
        for content in body["contents"]:
            if content.get("role") != "model":
                for part in content["parts"]:
                    result = part.get("functionResponse", {}).get("response", {})
                    yield part.get("text") or "\n".join(map(str, result.values()))

    def tools(self, body):
        for group in body.get("tools", []):
            yield from ((it["name"], None) for it in group.get("functionDeclarations", []))

    def whole(self, answer, body):
        if answer == Unfinished("unread"):
            return {"promptFeedback": {"blockReason": "OTHER"}}
        if isinstance(answer, Call):
            part = {"functionCall": {"name": answer.name, "args": answer.arguments}}
        elif schema := body.get("generationConfig", {}).get("responseJsonSchema"):
            # Its questions to itself, such as which model to use, get the plainest valid answer.
            fields = schema.get("properties", {})
            part = {"text": json.dumps({name: _example(it) for name, it in fields.items()})}
        else:
            part = {"text": words(answer)}
        reason = ending(answer, call="STOP", text="STOP", **self.unfinished)
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": reason}
        usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
        return {"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": TOKENS}}

    def stream(self, answer, body):
        yield self.whole(answer, body)


def _example(schema):
    if "enum" in schema:
        return schema["enum"][0]
    return "because" if schema["type"].lower() == "string" else 1


APIS = [Anthropic(), OpenAiResponses(), OpenAiChat(), Gemini()]
