# An example for the setting `taxonomy`: each parent with its children, here for a warehouse.
# It gives a new category its parent when `learn` names none, and never moves one that is already stored.
# A thing is Unknown under a parent when it resembles the children but is none of them, so group what looks alike.
container: [cardboard box, crate, tote, barrel]
vehicle: [forklift, pallet jack, hand truck]
tool: [drill, hammer, screwdriver, scissors]
safety gear: [hard hat, safety vest, traffic cone]
