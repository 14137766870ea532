"""Runs llama.cpp's server on loopback: `llama_server.py WEIGHTS PORT KEY CONTEXT THREADS`."""

import sys

import xllamacpp

# The test model's own template drops tools without a word. The model is also too small to choose a call,
# so this template shows it a reply to copy: a call of the first tool, or "Done." after a tool's result.
TEMPLATE = """\
{%- if tools %}<|im_start|>system
Tools:{% for tool in tools %} {{ tool.function.name }}{% endfor %}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in message.tool_calls or [] -%}
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
{%- endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}
{%- if tools %}{% for _ in range(3) %}<|im_start|>assistant
{% if messages[-1].role == "tool" %}Done.
{%- else %}{"name": "{{ tools[0].function.name }}", "arguments": {}}{% endif %}<|im_end|>
<|im_start|>user
Again.<|im_end|>
{% endfor %}{% endif %}<|im_start|>assistant
{% endif %}"""


def serve(weights, port, key, context, threads):
    params = xllamacpp.CommonParams()
    params.model.path = weights
    params.hostnames = ["127.0.0.1"]
    params.port = int(port)
    params.api_keys = [key]
    params.cors_origins = ""
    params.cors_origins_explicit = True
    params.ui = False
    params.use_jinja = True
    params.chat_template = TEMPLATE
    params.n_ctx = int(context)
    params.n_parallel = 1
    params.sampling.temp = 0
    params.cpuparams.n_threads = int(threads)
    params.cpuparams_batch.n_threads = int(threads)
    return xllamacpp.Server(params)


if __name__ == "__main__":
    server = serve(*sys.argv[1:])
    sys.stdin.read()  # the pipe closes however the test run ends
