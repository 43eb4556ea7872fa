"""A text classifier from feature functions, as maximum entropy was first used on language.

A feature is a yes-or-no question about a sentence and a label, such as "the word is 'rain' and the
label is weather". One function returns those that hold, so none is listed beforehand. The
sentences are model-written and model-labelled, and too few to measure accuracy on.
"""

import re

import maxent_cvx as mx

sentences = {
    "cooking": [
        "Simmer the sauce for ten minutes",
        "Chop the onions and fry them in butter",
        "Bake the bread in a hot oven",
        "Add salt and stir the soup",
        "Serve the pie cold with cream",
        "Beat the eggs with sugar and butter",
    ],
    "sport": [
        "The team won the match by two goals",
        "She scored in the last ten minutes",
        "Rain stopped the match after lunch",
        "They beat the champions in the final",
        "The coach praised the team",
        "He won the race with a late sprint",
    ],
    "weather": [
        "Heavy rain is expected tomorrow",
        "A cold wind will blow from the north",
        "Tomorrow will be hot and sunny",
        "Snow is falling on the hills",
        "Clouds will bring rain by evening",
        "Strong wind and snow are expected",
    ],
}
labels = [label for label, group in sentences.items() for _ in group]
texts = [text for group in sentences.values() for text in group]


def features(text, label):
    words = re.findall(r"\w+", text.lower())
    return {f"always & {label}": 1} | {f"{word} & {label}": 1 for word in words}


# So few sentences can be told apart perfectly, and no finite weights are the best.
print("Without a penalty:", mx.ConditionalProblem(texts, labels, features).solve().status)

# An l2 penalty lets each feature's mean miss the data's a little, and keeps the weights finite.
model = mx.ConditionalProblem(texts, labels, features, l2=0.01).solve()
print("With one:", model.status, end="\n\n")
print(model.weights.nlargest(6).round(3).to_string(), end="\n\n")

new = ["Fry the eggs in hot butter", "Cold rain tomorrow", "Our team beat theirs", "Unheard-of"]
print(model.predict_proba(new).set_axis(new).round(2))
