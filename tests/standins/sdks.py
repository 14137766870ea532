"""Each provider's own SDK, aimed at a stand-in with a dummy key and no retries."""

import anthropic
import boto3
import openai
from botocore.config import Config
from google import genai
from google.oauth2.credentials import Credentials
from mistralai.client import Mistral


def for_openai(server, kind=openai.OpenAI):
    return kind(base_url=getattr(server, "openai_url", server.url), api_key=server.key, max_retries=0)


def for_anthropic(server, kind=anthropic.Anthropic):
    return kind(base_url=server.url, api_key=server.key, max_retries=0)


def for_gemini(server):
    return genai.Client(vertexai=False, api_key=server.key, http_options={"base_url": server.url})


def for_vertex(server):
    place = {"project": "acme", "location": "global"}
    return genai.Client(
        vertexai=True, credentials=Credentials(server.key), http_options={"base_url": server.url}, **place
    )


def for_mistral(server):
    return Mistral(api_key=server.key, server_url=server.root)


def for_bedrock(server):
    session = boto3.Session(aws_access_key_id="dummy", aws_secret_access_key="dummy", region_name="us-east-1")
    config = Config(retries={"total_max_attempts": 1}, signature_version="v4", defaults_mode="legacy")
    return session.client("bedrock-runtime", endpoint_url=server.url, config=config)
