/* The commands that read sessions, for the table in commands.c. The lean build has only the first. */
#pragma once

int wisp_opreport(int count, char **arguments);
int wisp_opannotate(int count, char **arguments);
int wisp_opgprof(int count, char **arguments);
int wisp_oparchive(int count, char **arguments);
int wisp_opimport(int count, char **arguments);
