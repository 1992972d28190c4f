"""vllm_offline.py MODEL RANKS SOCKET: vLLM as a library, which answers as `vllm serve` would."""

import http.server
import json
import socketserver
import sys


def main(model: str, ranks: str, path: str) -> None:
    from vllm import LLM, SamplingParams

    llm = LLM(
        model, dtype="float32", enforce_eager=True, max_model_len=256,
        tensor_parallel_size=int(ranks),
    )

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            settings = SamplingParams(temperature=0, max_tokens=body["max_tokens"], ignore_eos=True)
            (result,) = llm.generate(body["prompt"], settings, use_tqdm=False)
            self.send_response_only(200)
            self.end_headers()
            reply = {"choices": [{"token_ids": list(result.outputs[0].token_ids)}]}
            self.wfile.write(json.dumps(reply).encode())

    socketserver.UnixStreamServer(path, Handler).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
