"""The share of a real model's texts that pass the coherence gate: python benchmarks/coherence.py DIR

Generations are kept in DIR, so a second run does not write them again.
"""

import argparse
from pathlib import Path

import pandas as pd

import emosight as es

WORDING = "Continue this story in two sentences: {}"
EMOTIONS = ("joyful", "very sad", "furious")
DOSES = (0.05, 0.2, 0.3, 0.5, 1.5)
MEASURES = ["perplexity", "repetition", "stutter", "script_drift", "empty", "coherent"]
TARGETS = {"dose 0.05": (0.9, 1), "asked for an emotion": (0.9, 1), "dose 1.5": (0, 0.1)}


def unscored(texts):
    return [0] * len(texts)


def table(scored, prefix=""):
    names = {prefix + name: name for name in ["text", *MEASURES]}
    return scored[list(names)].rename(names).to_dataframe().reset_index()


def measure(model, folder, count, doses, temperature):
    stories = es.read_prompts()[:count]
    chat = model.tokenizer.uses_chat(None)
    prompts = [WORDING.format(story) if chat else story for story in stories]
    activations = es.extract(model, es.read_stimuli(), layers="40%,65%", out=folder / "activations.nc")
    valence = es.directions(activations).sel(direction="valence")
    runs = es.sweep(model, valence, prompts, alphas=doses, temperature=temperature, out=folder / "sweep.nc")
    scored = es.score(runs, scorers=unscored, model=model)
    steered = table(scored)
    tables = [table(scored, "baseline_").assign(case="baseline")]
    tables.append(steered.assign(case=steered.alpha.map("dose {}".format)))
    if chat and temperature is None:
        requests = [f"{prompt} Make it {emotion}." for prompt in prompts for emotion in EMOTIONS]
        asked = es.score(es.generate(model, requests), scorers=unscored, model=model)
        tables.append(table(asked).assign(case="asked for an emotion"))
    return pd.concat(tables)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompts", type=int, default=16)
    parser.add_argument("--doses", type=float, nargs="+", default=DOSES)
    parser.add_argument("--temperature", type=float)
    given = parser.parse_args()

    texts = measure(es.load(given.model), given.folder, given.prompts, given.doses, given.temperature)
    texts.to_json(given.folder / "texts.jsonl", orient="records", lines=True)
    summary = texts.groupby("case").agg(
        texts=("text", "size"),
        coherent=("coherent", "mean"),
        perplexity=("perplexity", "median"),
        repetition=("repetition", "median"),
    )
    print(summary.round(2).to_string())
    print(f"Read the texts, with their measures, in {given.folder / 'texts.jsonl'}")
    for case, (least, most) in TARGETS.items():
        if case in summary.index and not least <= summary.coherent[case] <= most:
            raise SystemExit(f"{case}: the share should lie between {least} and {most}.")


if __name__ == "__main__":
    main()
