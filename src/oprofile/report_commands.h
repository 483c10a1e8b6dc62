/* The commands that read sessions, for the table in commands.c. The lean build has only the first. */
#pragma once

int wisp_opreport_command(int count, char **arguments);
int wisp_opannotate_command(int count, char **arguments);
int wisp_opgprof_command(int count, char **arguments);
int wisp_oparchive_command(int count, char **arguments);
int wisp_opimport_command(int count, char **arguments);
