description: The paper's Tables 3 and 5 to 9, with each distinct pretraining run once
defaults: [table3, table5, table6, table7, table8, table9, _self_]
