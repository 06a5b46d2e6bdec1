#![cfg_attr(fuzzing, no_main)]

rhumb_fuzz::target!(rhumb_fuzz::planner);
